// A small model, and its exports.
#pragma once

#include "plugin_api/round_trip.h"

namespace cairn::test {

using Options = std::map<std::string, Value>;
using Attachments = std::vector<Attachment>;

inline State model(int ranks = 2) {
  return state_of({.data = ranks},
                  {{{.name = "embed.weight", .shape = {100, 10}}},
                   {{.name = "fc.weight", .shape = {100, 10}}},
                   {{.name = "steps", .role = Role::buffer, .dtype = {CAIRN_INT, 64}, .shape = {}}},
                   {{.name = "lm_head.weight", .shape = {100, 10}, .tied_to = "embed.weight"}},
                   {{.name = "fc.weight", .slot = "exp_avg", .role = Role::slot, .shape = {100, 10}}}});
}

inline const Attachments kAttachments{
    {"default", "config.json", R"({"torch_dtype": "float64", "rope_theta": 1.0, "odd": [null]})"},
    {"default", "tokenizer.json", "not even JSON"}};

inline Plugin exporter(const Options& options = {}) { return plugin_of("hf_export", options); }

inline Saved exported(const Options& options, const Attachments& attachments = kAttachments) {
  return {exporter(options), model(), attachments};
}

inline Opened without_manifest(const Folder& folder) { return {library_of("hf_export"), folder}; }

}  // namespace cairn::test
