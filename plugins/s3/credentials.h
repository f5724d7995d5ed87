#pragma once

#include <aws/auth/credentials.h>

#include <mutex>

#include "s3/runtime.h"
#include "s3/settings.h"

namespace cairn::plugin::s3 {

/// The AWS tools' chain: variables, profiles and their processes and roles, web identity, and the container's or the
/// machine's role. It renews credentials before they expire. Thread-safe.
class Credentials {
 public:
  Credentials(const Settings& settings, Ref<aws_tls_ctx> tls);

  /// Valid for as long as this is.
  aws_credentials_provider* provider() const { return provider_.get(); }
  /// Forgets those in use, which the server has turned down. Keys in a file do not say when they expire.
  void reload();

 private:
  static int get(void* self, aws_on_get_credentials_callback_fn callback, void* callback_data);

  Ref<aws_credentials_provider> new_chain() const;

  bool uses_only_the_profile_;
  Ref<aws_tls_ctx> tls_;
  std::mutex mutex_;
  Ref<aws_credentials_provider> chain_;
  Ref<aws_credentials_provider> provider_;  ///< asks whichever chain is the current one
};

}  // namespace cairn::plugin::s3
