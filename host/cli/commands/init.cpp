#include "base/text.h"
#include "commands.h"
#include "output.h"

namespace cairn::cli {
namespace {

constexpr std::string_view kForTheTrainer =
    R"(# A small Llama that learns from a text file. Name the file under [data], and then:
#
#     cairn train run.toml --dry-run   # checks everything, and shows what would be saved
#     cairn train run.toml --nproc 2   # trains; the same command resumes
#
# Cairn's docs/config.md lists every key.

[run]
dir = "runs/first"  # holds the checkpoints and metrics.jsonl; may be "s3://BUCKET/PREFIX"
seed = 1

[model]  # to fine-tune, give only  from = "a Hugging Face folder"
architecture = "llama"  # or "gpt2", "mistral", "qwen2" or "qwen3"
layers = 4
hidden_size = 128
heads = 4

[data]
path = "corpus.txt"  # read as bytes; for token ids, add  format = "uint16"  or  "uint32"
sequence_length = 64
batch_size = 16  # over all ranks

[train]
steps = 200         # or epochs
strategy = "zero1"  # ddp, zero1, zero2 or zero3
precision = "fp32"  # or "bf16"

[optimizer]  # AdamW, with a warm-up and then a cosine
lr = 1e-3
warmup_steps = 10
)";

constexpr std::string_view kForYourOwnLoop =
    R"(# The checkpoints of your own training loop. In Python:
#
#     with cairn.Checkpointer("run.toml") as checkpoints:
#         checkpoints.track("default", model, optimizer)
#         for step in range(checkpoints.resume().step, steps):
#             ...  # one step of training
#             if checkpoints.end_step().stop:
#                 break
#
# Cairn's docs/config.md lists every key.

[run]
dir = "runs/first"  # holds the checkpoints; may be "s3://BUCKET/PREFIX"
)";

constexpr std::string_view kStreams = R"(
# Each [checkpoint.NAME] is a stream, saved under RUN_DIR/NAME. This one is for resuming.
[checkpoint.recovery]
plugin = "zero_sharded"  # `cairn plugins` lists the choices and their options
every = { steps = 50, seconds = "10m" }
keep = { last = 2 }

# A folder that transformers loads. With no `every`, a stream saves only when training ends.
[checkpoint.export]
plugin = "hf_export"
options = { compression = "none" })";

}  // namespace

int init(const NoArguments& /*arguments*/) {
  const std::string config = std::string(kBuiltWithTorch ? kForTheTrainer : kForYourOwnLoop).append(kStreams);
  for (const std::string& line : split(config, '\n')) print_line(line);
  return 0;
}

}  // namespace cairn::cli
