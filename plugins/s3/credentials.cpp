#include "s3/credentials.h"

namespace cairn::plugin::s3 {

Credentials::Credentials() {
  reload();
  const aws_credentials_provider_delegate_options options{.get_credentials = get, .delegate_user_data = this};
  provider_ = own(aws_credentials_provider_new_delegate(allocator(), &options), aws_credentials_provider_release,
                  "the AWS credentials");
}

void Credentials::reload() {
  const aws_credentials_provider_chain_default_options options{.bootstrap = bootstrap()};
  Ref<aws_credentials_provider> chain = own(aws_credentials_provider_new_chain_default(allocator(), &options),
                                            aws_credentials_provider_release, "the AWS credentials");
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
