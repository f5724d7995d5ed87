#include "plugin/reader.h"

#include <cstring>
#include <utility>

#include "base/fail.h"
#include "base/text.h"
#include "cairn/limits.hpp"
#include "plugin/pointer_array.h"

namespace cairn {
namespace {

void check_attachment(const std::string& model, const std::string& name) {
  if (is_plain_name(model) && is_attachment_path(name)) return;
  fail(Kind::damaged, "'{}' of the model '{}' cannot be an attachment", name, model);
}

}  // namespace

Reader::Reader(std::shared_ptr<const Library> library, const FolderReader& folder,
               std::shared_ptr<const Catalog> catalog, BaseWeights* base)
    : plugin_(std::move(library)),
      boundary_(plugin_.library().name()),
      source_(folder, boundary_, base),
      catalog_(std::move(catalog)),
      reader_(nullptr, plugin_.library().table().close) {
  if (!plugin_.library().readable()) {
    fail(Kind::usage, "{} cannot be loaded: the plugin {} only writes", folder.path().string(),
         plugin_.library().name());
  }
  if (catalog_) view_.emplace(catalog_, std::nullopt);
  const cairn_open call{sizeof(cairn_open), source_.abi(), view_ ? view_->abi() : nullptr, this,
                        add_tensor,         add_attachment};
  boundary_.call([&](cairn_message* message) {
    void* reader = nullptr;
    const cairn_status status = plugin_.library().table().open(plugin_.instance(), &call, &reader, message);
    if (status == CAIRN_OK) reader_.reset(reader);
    return status;
  });
  if (!catalog_) adopt_described();
}

void Reader::adopt_described() {
  catalog_ = std::make_shared<Catalog>(Mesh{}, std::vector<RankList>{{0}}, described_);
  plugin_index_.resize(described_.size());
  for (size_t i = 0; i < described_.size(); ++i) {
    plugin_index_[catalog_->find(described_[i].model, described_[i].key()).value()] = i;
  }
  described_ = {};
}

cairn_status Reader::add_tensor(void* context, const cairn_tensor* tensor, cairn_message* message) {
  auto& self = *static_cast<Reader*>(context);
  return self.boundary_.serve(message, [&] {
    const cairn_tensor given = copy_sized_struct(tensor);
    const TensorInfo info{.model = text_or_empty(given.model),
                          .name = text_or_empty(given.name),
                          .role = given.role <= CAIRN_ROLE_BUFFER ? static_cast<Role>(given.role) : Role::other,
                          .dtype = given.dtype,
                          .shape = Shape(given.shape, given.shape + given.dimensions)};
    self.described_.push_back({info, {Catalog::Holding{}}});
  });
}

cairn_status Reader::add_attachment(void* context, const char* model, const char* name, const char* file,
                                    cairn_message* message) {
  auto& self = *static_cast<Reader*>(context);
  return self.boundary_.serve(message, [&] {
    check_attachment(model, name);
    if (!is_inner_name(file)) fail(Kind::damaged, "'{}' is not the name of a file inside the checkpoint", file);
    self.attachments_.push_back({model, name, file});
  });
}

std::vector<Attachment> Reader::embedded_attachments() const {
  const cairn_attachments extension = plugin_.attachments_extension();
  if (extension.embedded == nullptr) return {};
  struct Gathering {
    Boundary& boundary;
    std::vector<Attachment> attachments;
  } gathering{boundary_};
  const auto visit = [](void* user, const cairn_attachment* attachment) {
    auto& into = *static_cast<Gathering*>(user);
    return into.boundary.serve(nullptr, [&] {
      const cairn_attachment given = copy_sized_struct(attachment);
      check_attachment(text_or_empty(given.model), text_or_empty(given.name));
      into.attachments.push_back({given.model, given.name, {static_cast<const char*>(given.data), given.count}});
    });
  };
  boundary_.call([&](cairn_message* message) { return extension.embedded(reader_.get(), visit, &gathering, message); });
  return std::move(gathering.attachments);
}

std::string_view Reader::foreign_contents() const {
  const cairn_foreign extension = plugin_.foreign_extension();
  if (extension.contents == nullptr) return {};
  cairn_bytes json{};
  boundary_.call([&](cairn_message* message) { return extension.contents(reader_.get(), &json, message); });
  return {static_cast<const char*>(json.data), json.count};
}

void Reader::present_as(std::shared_ptr<const Catalog> catalog, std::vector<TensorSource> sources) {
  original_ = std::exchange(catalog_, std::move(catalog));
  sources_ = std::move(sources);
}

void Reader::with_deferred_checks(const std::function<void()>& work) {
  const cairn_foreign extension = plugin_.foreign_extension();
  if (extension.defer_checks == nullptr || extension.finish_checks == nullptr) return work();
  extension.defer_checks(reader_.get());
  work();
  boundary_.call([&](cairn_message* message) { return extension.finish_checks(reader_.get(), message); });
}

void Reader::ask_for_sources(std::vector<Request>& requests) const {
  std::vector<Request> stored;
  for (Request& request : requests) {
    const auto& [tensor, number] = sources_[request.tensor];
    if (tensor) {
      stored.push_back({*tensor, std::move(request.slice), request.destination});
    } else {
      std::memcpy(request.destination, &number, sizeof number);
    }
  }
  requests = std::move(stored);
}

void Reader::read(std::vector<Request> requests) {
  std::erase_if(requests, [](const Request& request) { return request.slice.count() == 0; });
  if (original_) ask_for_sources(requests);
  if (requests.empty()) return;
  const PointerArray asked(requests, [&](const Request& request) {
    return cairn_request{sizeof(cairn_request), view_ ? request.tensor : plugin_index_[request.tensor],
                         request.slice.abi(), request.destination};
  });
  boundary_.call([&](cairn_message* message) {
    return plugin_.library().table().read(reader_.get(), asked.data(), requests.size(), message);
  });
}

bool is_attachment_name(const std::string& name) {
  return is_attachment_path(name) && name.find('/') == std::string::npos;
}

bool is_attachment_path(const std::string& name) { return is_inner_name(name) && !is_host_file(name); }

void check_whole_file(const FolderReader& folder, const std::string& name) {
  const uint64_t size = folder.size(name).value_or(0);
  if (size <= kMaxWholeFileSize) return;
  fail(Kind::damaged, "{} has {}, more than the limit of {}", (folder.path() / name).string(), format_size(size),
       format_size(kMaxWholeFileSize));
}

}  // namespace cairn
