// Reads the files that PyTorch itself writes, with neither Python nor LibTorch. docs/plugins.md says which.

#include "cairn/plugin.hpp"

#include "torch_files/reader.h"

namespace cairn::plugin::torch_files {
namespace {

class TorchFiles {
 public:
  static constexpr Info kInfo{
      .name = "torch_files",
      .version = CAIRN_VERSION,
      .description = "Reads torch.save and torch::save files, and PyTorch Distributed Checkpoints"};

  TorchFiles(Host host, const Options&) : host_(host) {}

  bool probe(const Source& source) const { return is_saved_by_pytorch(source); }

  Reader open(const Open& open) const { return {host_, open}; }

 private:
  Host host_;
};

}  // namespace
}  // namespace cairn::plugin::torch_files

CAIRN_EXPORT_PLUGIN(cairn::plugin::torch_files::TorchFiles)
