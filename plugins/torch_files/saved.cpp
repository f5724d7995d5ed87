#include "torch_files/saved.h"

#include <algorithm>

#include "cairn/model_files.hpp"
#include "model_folder/folder_contents.h"
#include "torch_files/dcp.h"
#include "torch_files/saved_file.h"

namespace cairn::plugin::torch_files {
namespace {

using FileNames = std::vector<std::string>;

bool is_named_as_pytorch_file(std::string_view file) {
  return ends_with_any(file, {".pt", ".pth", ".ckpt", ".pth.tar"});
}

bool starts_as_pytorch_file(const Source& source, const std::string& file) {
  const FileFormat format = format_of(source, file);
  return format == FileFormat::zip || format == FileFormat::before_zip;
}

bool is_dcp_folder(const Source& source) {
  return std::ranges::any_of(
             source.list(),
             [](const auto& file) { return is_dcp_shard(file) && file.find('/') == std::string::npos; }) ||
         source.find(kDcpMetadata);
}

/// Those directly in the folder. One that has a telling name counts whatever it holds, so that damage is reported.
FileNames saved_files_in(const Source& source) {
  FileNames files = source.list();
  std::erase_if(files, [&](const std::string& file) {
    if (file.find('/') != std::string::npos || file == "training_args.bin") return true;
    return !is_named_as_pytorch_file(file) &&
           !(ends_with_any(file, {".bin", ".pkl", ".tar"}) && starts_as_pytorch_file(source, file));
  });
  return files;
}

bool is_trainer_state(const std::string& file) { return kind_of_file(file) == FileKind::trainer_state; }

std::string stem_of(const std::string& file) {
  return file.substr(0, file.ends_with(".pth.tar") ? file.rfind(".pth") : file.rfind('.'));
}

class SavedReader {
 public:
  SavedReader(Host host, const Source& source, Values& values) : host_(host), source_(source), values_(values) {}

  Saved read() {
    const std::string named = source_.file();
    saved_ = {.path = named.empty() ? source_.path() : source_.path(named), .key = source_.part()};
    try {
      saved_.root = named.empty() ? &read_folder() : &read_named(named);
      values_.check_walk(*saved_.root);
    } catch (const Malformed& problem) {
      report_malformed(saved_.path, problem);
    }
    return std::move(saved_);
  }

 private:
  Value& read_file(const std::string& file) {
    saved_.files.insert(file);
    return is_bin_index(file) ? read_bin_shards(source_, file, values_, saved_.files)
                              : read_saved_file(source_, file, values_);
  }

  Value& read_named(const std::string& file) {
    if (is_dcp_shard(file) || file == kDcpMetadata) {
      throw Error(CAIRN_INVALID, saved_.path + " is only a piece of a PyTorch Distributed Checkpoint; name its " +
                                     "folder, " + source_.path());
    }
    if (is_usual_name_of_weights(file)) saved_.usual_weights = {{kDefaultModel, "", file}};
    return read_file(file);
  }

  Value& read_folder() {
    if (is_dcp_folder(source_)) {
      for (const std::string& file : source_.list()) {
        if (is_dcp_shard(file)) saved_.files.insert(file);
      }
      return read_dcp(source_, values_);
    }
    saved_.usual_weights = find_bin_weights(source_);
    if (saved_.usual_weights.empty()) return read_files();
    saved_.key.clear();
    return saved_.usual_weights.front().folder.empty() ? read_model_folder() : read_pipeline();
  }

  Value& read_files() {
    const FileNames files = saved_files_in(source_);
    if (files.empty()) throw Error(CAIRN_INVALID, saved_.path + " has none of PyTorch's files; name the file itself");
    if (const auto shard = std::ranges::find_if(files, is_usual_shard); shard != files.end()) {
      throw Error(CAIRN_INVALID, saved_.path + " has shards such as " + *shard + ", but not their index; download " +
                                     "it too, or name one shard to read that alone");
    }
    saved_.top = Saved::Top::files;
    Value& root = *values_.dict();
    for (const std::string& file : files) add_file(root, file);
    return root;
  }

  void add_file(Value& root, const std::string& file) {
    Value& contents = read_file(file);
    values_.put(root, values_.keep(root.find(stem_of(file)) == nullptr ? stem_of(file) : file), &contents);
  }

  /// A Trainer's checkpoint has its optimizer and more beside the weights, which are of use without those.
  Value& read_model_folder() {
    Value& weights = read_file(saved_.usual_weights.front().name);
    Value& root = *values_.dict();
    values_.put(root, "model", &weights);
    for (const std::string& file : source_.list()) {
      if (!is_trainer_state(file) || !ends_with_any(file, {".bin", ".pkl", ".pt", ".pth"})) continue;
      try {
        add_file(root, file);
      } catch (const Error& error) {
        if (error.status() != CAIRN_DAMAGED && error.status() != CAIRN_INVALID) throw;
        host_.warn("leaving out " + file + ": " + error.what());
      }
    }
    if (root.items.size() == 2) return weights;
    saved_.top = Saved::Top::files;
    return root;
  }

  Value& read_pipeline() {
    saved_.top = Saved::Top::parts;
    Value& root = *values_.dict();
    for (const BinWeights& part : saved_.usual_weights) {
      values_.put(root, values_.keep(part.model), &read_file(part.folder + part.name));
    }
    return root;
  }

  Host host_;
  Source source_;
  Values& values_;
  Saved saved_;
};

}  // namespace

bool is_saved_by_pytorch(const Source& source) {
  if (const std::string file = source.file(); !file.empty()) {
    if (is_safetensors_or_index(file)) return false;
    if (is_bin_index(file) || is_dcp_shard(file) || file == kDcpMetadata) return true;
    // The host explains a file that is empty, a Git LFS pointer or a web page.
    return source.find(file) && starts_as_pytorch_file(source, file);
  }
  if (has_safetensors_weights(source)) return false;
  if (is_dcp_folder(source) || has_bin_weights(source)) return true;
  const FileNames files = saved_files_in(source);
  // A model's folder that has only a trainer's state lacks its weights, which hf_export explains.
  const bool is_model_folder = source.find("config.json") || source.find("adapter_config.json");
  return is_model_folder ? !std::ranges::all_of(files, is_trainer_state) : !files.empty();
}

Saved read_saved(Host host, const Source& source, Values& values) { return SavedReader(host, source, values).read(); }

}  // namespace cairn::plugin::torch_files
