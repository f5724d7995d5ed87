#include "s3/credentials.h"

namespace cairn::plugin::s3 {

Credentials::Credentials(const Settings& settings, Ref<aws_tls_ctx> tls)
    : uses_only_the_profile_(settings.uses_only_the_profile), tls_(std::move(tls)) {
  reload();
  const aws_credentials_provider_delegate_options options{.get_credentials = get, .delegate_user_data = this};
  provider_ = own(aws_credentials_provider_new_delegate(allocator(), &options), aws_credentials_provider_release,
                  "the AWS credentials");
}

Ref<aws_credentials_provider> Credentials::new_chain() const {
  const auto take = [](aws_credentials_provider* made) {
    return own(made, aws_credentials_provider_release, "the AWS credentials");
  };
  if (!uses_only_the_profile_) {
    const aws_credentials_provider_chain_default_options options{.bootstrap = bootstrap(), .tls_ctx = tls_.get()};
    return take(aws_credentials_provider_new_chain_default(allocator(), &options));
  }
  constexpr uint64_t kMillisecondsToCache = 900'000;  // as in the default chain
  const aws_credentials_provider_profile_options options{.bootstrap = bootstrap(), .tls_ctx = tls_.get()};
  const auto profile = take(aws_credentials_provider_new_profile(allocator(), &options));
  const aws_credentials_provider_cached_options cache{.source = profile.get(),
                                                      .refresh_time_in_milliseconds = kMillisecondsToCache};
  return take(aws_credentials_provider_new_cached(allocator(), &cache));
}

void Credentials::reload() {
  Ref<aws_credentials_provider> chain = new_chain();
  const std::scoped_lock lock(mutex_);
  chain_.swap(chain);
}

int Credentials::get(void* self, aws_on_get_credentials_callback_fn callback, void* callback_data) {
  auto& credentials = *static_cast<Credentials*>(self);
  std::unique_lock lock(credentials.mutex_);
  const Ref<aws_credentials_provider> chain = credentials.chain_;
  lock.unlock();
  return aws_credentials_provider_get_credentials(chain.get(), callback, callback_data);
}

}  // namespace cairn::plugin::s3
