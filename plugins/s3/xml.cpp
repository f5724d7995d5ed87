#include "s3/xml.h"

#include <boost/property_tree/ptree.hpp>
#include <boost/property_tree/xml_parser.hpp>
#include <sstream>

namespace cairn::plugin::s3 {
namespace {

using Tree = boost::property_tree::ptree;

template <typename Read>
auto parse_document(const std::string& text, const char* root, const Read& read)
    -> std::optional<decltype(read(Tree()))> {
  try {
    std::istringstream in(text);
    Tree document;
    boost::property_tree::read_xml(in, document);
    return read(document.get_child(root));
  } catch (const boost::property_tree::ptree_error&) {
    return std::nullopt;
  }
}

std::string text_of(const Tree& tree, const char* name) { return tree.get_child(name).data(); }

bool is_truncated(const Tree& page) { return page.get("IsTruncated", "") == "true"; }

}  // namespace

std::optional<ServerError> parse_error(const std::string& text) {
  return parse_document(
      text, "Error", [](const Tree& error) { return ServerError{text_of(error, "Code"), error.get("Message", "")}; });
}

std::optional<ObjectPage> parse_objects(const std::string& text) {
  return parse_document(text, "ListBucketResult", [](const Tree& result) {
    ObjectPage page;
    for (const auto& [name, entry] : result) {
      if (name == "CommonPrefixes") page.folders.push_back(text_of(entry, "Prefix"));
      if (name != "Contents") continue;
      page.objects.emplace_back(text_of(entry, "Key"), Object{entry.get<uint64_t>("Size"), entry.get("ETag", "")});
    }
    if (!is_truncated(result)) return page;
    page.next_token = text_of(result, "NextContinuationToken");
    if (page.next_token.empty()) throw boost::property_tree::ptree_error("a listing is cut short");
    return page;
  });
}

std::optional<UploadPage> parse_uploads(const std::string& text) {
  return parse_document(text, "ListMultipartUploadsResult", [](const Tree& result) {
    UploadPage page;
    for (const auto& [name, entry] : result) {
      if (name == "Upload") page.uploads.push_back({text_of(entry, "Key"), text_of(entry, "UploadId")});
    }
    if (is_truncated(result)) page.next = {text_of(result, "NextKeyMarker"), text_of(result, "NextUploadIdMarker")};
    return page;
  });
}

}  // namespace cairn::plugin::s3
