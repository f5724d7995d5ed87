#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cairn/plugin/host.hpp"
#include "cairn/plugin/loading.hpp"
#include "torch_files/checked_reads.h"
#include "torch_files/saved.h"

namespace cairn::plugin::torch_files {

class Reader {
 public:
  Reader(Host host, const Open& open);

  void read(Requests requests);

  std::string_view foreign_contents() const { return json_; }
  std::vector<EmbeddedAttachment> embedded_attachments() const { return weights_names_; }

  void defer_checks() noexcept { is_deferring_ = true; }
  void finish_checks();

 private:
  void add_side_files(const Open& open, const Saved& saved, const std::set<std::string>& models);
  void warn_if_unchecked(Requests requests);

  Host host_;
  Source source_;
  Values values_;
  std::vector<StoredTensor*> tensors_;  ///< in the order in which they were added
  std::string json_;
  std::vector<EmbeddedAttachment> weights_names_;
  bool is_deferring_ = false;
  bool has_warned_ = false;
  Unverified deferred_;
};

}  // namespace cairn::plugin::torch_files
