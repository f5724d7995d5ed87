#include "s3/settings.h"

#include <aws/sdkutils/aws_profile.h>
#include <strings.h>
#include <unistd.h>

#include <charconv>
#include <cstdlib>
#include <initializer_list>

#include "cairn/plugin/error.hpp"
#include "s3/runtime.h"

namespace cairn::plugin::s3 {
namespace {

[[noreturn]] void refuse_setting(const std::string& problem) { throw Error(CAIRN_INVALID, problem); }

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string first_set(std::initializer_list<std::string> values) {
  for (const std::string& value : values) {
    if (!value.empty()) return value;
  }
  return "";
}

Ref<aws_string> aws_text(const std::string& text) {
  return own(aws_string_new_from_c_str(allocator(), text.c_str()), aws_string_destroy, "a string");
}

/// The profile that is in use, from the config file and the credentials file.
class Profile {
 public:
  Profile() {
    const auto config = read(aws_get_config_file_path(allocator(), nullptr), AWS_PST_CONFIG);
    const auto credentials = read(aws_get_credentials_file_path(allocator(), nullptr), AWS_PST_CREDENTIALS);
    files_ = own(aws_profile_collection_new_from_merge(allocator(), config.get(), credentials.get()),
                 aws_profile_collection_release, "the AWS profiles");
    const std::string name = variable("AWS_PROFILE");
    profile_ = aws_profile_collection_get_profile(files_.get(), aws_text(first_set({name, "default"})).get());
    if (profile_ == nullptr && !name.empty()) {
      refuse_setting("AWS_PROFILE names '" + name +
                     "', which is in neither the AWS config file nor the credentials file");
    }
  }

  std::string get(const std::string& key, const std::string& inner_key = "") const {
    return value_in(profile_, key, inner_key);
  }

  /// From the `[services NAME]` section that the profile names.
  std::string get_for_s3(const std::string& key) const {
    const auto name = aws_text(get("services"));
    return value_in(aws_profile_collection_get_section(files_.get(), AWS_PROFILE_SECTION_TYPE_SERVICES, name.get()),
                    "s3", key);
  }

 private:
  /// Null if there is no such file.
  static Ref<aws_profile_collection> read(aws_string* path, aws_profile_source_type type) {
    if (path == nullptr) return nullptr;
    const Ref<aws_string> owned(path, aws_string_destroy);
    return {aws_profile_collection_new_from_file(allocator(), path, type), aws_profile_collection_release};
  }

  static std::string value_in(const aws_profile* section, const std::string& key, const std::string& inner_key) {
    const auto* property = section != nullptr ? aws_profile_get_property(section, aws_text(key).get()) : nullptr;
    if (property == nullptr) return "";
    const aws_string* value = inner_key.empty()
                                  ? aws_profile_property_get_value(property)
                                  : aws_profile_property_get_sub_property(property, aws_text(inner_key).get());
    return value != nullptr ? aws_string_c_str(value) : "";
  }

  Ref<aws_profile_collection> files_;
  const aws_profile* profile_ = nullptr;
};

bool is_word(const std::string& value, const char* word) { return strcasecmp(value.c_str(), word) == 0; }

bool is_made_of(const std::string& text, const std::string& punctuation) {
  const std::string allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789" + punctuation;
  return !text.empty() && text.find_first_not_of(allowed) == std::string::npos;
}

uint32_t positive_number(const std::string& name, const std::string& text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc() && end == text.data() + text.size() && number > 0) return number;
  refuse_setting(name + " must be a whole number above 0, and is '" + text + "'");
}

std::string configured_endpoint(const Profile& profile) {
  const std::string ignores =
      first_set({variable("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"), profile.get("ignore_configured_endpoint_urls")});
  if (is_word(ignores, "true")) return "";
  return first_set({variable("AWS_ENDPOINT_URL_S3"), variable("AWS_ENDPOINT_URL"), profile.get_for_s3("endpoint_url"),
                    profile.get("endpoint_url")});
}

void set_endpoint(Settings& settings, std::string url) {
  settings.uses_tls = url.starts_with("https://");
  const bool has_scheme = settings.uses_tls || url.starts_with("http://");
  if (has_scheme) url.erase(0, url.find("//") + 2);
  while (url.ends_with('/')) url.pop_back();
  settings.host = url.substr(0, url.find('/'));
  settings.root = url.substr(settings.host.size());
  // The value is not shown, since it may have a password in it.
  if (!has_scheme || !is_made_of(settings.host, ".-_:[]") || url.find('@') != std::string::npos) {
    refuse_setting(
        "AWS_ENDPOINT_URL, or the profile's endpoint_url, must look like https://HOST or http://HOST:PORT, with no "
        "password in it");
  }
}

}  // namespace

Settings find_settings(const std::string& bucket) {
  if (!is_made_of(bucket, ".-_")) {
    refuse_setting("'" + bucket + "' is no bucket's name. Write s3://BUCKET/PREFIX, and put a server's address in " +
                   "AWS_ENDPOINT_URL.");
  }
  const Profile profile;
  const std::string checksums =
      first_set({variable("AWS_REQUEST_CHECKSUM_CALCULATION"), profile.get("request_checksum_calculation")});
  const std::string source = first_set({profile.get("credential_process"), profile.get("role_arn"),
                                        profile.get("sso_session"), profile.get("sso_start_url")});
  Settings settings{
      .bucket = bucket,
      .region = first_set({variable("AWS_REGION"), variable("AWS_DEFAULT_REGION"), profile.get("region"), "us-east-1"}),
      .ca_bundle = first_set({variable("AWS_CA_BUNDLE"), profile.get("ca_bundle")}),
      .uses_only_the_profile = variable("AWS_ACCESS_KEY_ID").empty() && !source.empty(),
      .sends_checksums = !is_word(checksums, "when_required"),
      .attempts = positive_number("AWS_MAX_ATTEMPTS",
                                  first_set({variable("AWS_MAX_ATTEMPTS"), profile.get("max_attempts"), "10"})),
      .stall_seconds =
          positive_number("CAIRN_S3_STALL_SECONDS", first_set({variable("CAIRN_S3_STALL_SECONDS"), "15"}))};
  if (!is_made_of(settings.region, "-_")) {
    refuse_setting("'" + settings.region + "' is no region. Set AWS_REGION to one such as eu-west-1.");
  }

  const std::string endpoint = configured_endpoint(profile);
  const std::string domain = settings.region.starts_with("cn-") ? ".amazonaws.com.cn" : ".amazonaws.com";
  set_endpoint(settings, first_set({endpoint, "https://s3." + settings.region + domain}));
  if (!settings.ca_bundle.empty() && access(settings.ca_bundle.c_str(), R_OK) != 0) {
    refuse_setting("AWS_CA_BUNDLE, or the profile's ca_bundle, names " + settings.ca_bundle + ", which cannot be read");
  }
  // A certificate for *.HOST does not cover a name with a dot in it.
  const std::string style = profile.get("s3", "addressing_style");
  if (style == "virtual" || (style != "path" && endpoint.empty() && is_made_of(bucket, "-"))) {
    settings.host = bucket + "." + settings.host;
  } else {
    settings.root += "/" + bucket;
  }
  return settings;
}

}  // namespace cairn::plugin::s3
