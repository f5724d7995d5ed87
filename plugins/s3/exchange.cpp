#include "s3/exchange.h"

#include <aws/http/request_response.h>
#include <aws/io/future.h>

#include <algorithm>
#include <cctype>
#include <cstring>

#include "s3/xml.h"

namespace cairn::plugin::s3 {
namespace {

void copy_headers(const aws_http_headers* headers, Reply& reply) {
  for (size_t i = 0; headers != nullptr && i < aws_http_headers_count(headers); ++i) {
    aws_http_header header{};
    aws_http_headers_get_index(headers, i, &header);
    std::string name(view(header.name));
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
    reply.headers[name] = view(header.value);
  }
}

}  // namespace

Exchange::Exchange(aws_s3_client* client, aws_s3_meta_request_options options, std::span<std::byte> destination,
                   ReadBuffers* buffers)
    : destination_(destination), buffers_(buffers) {
  options.user_data = this;
  options.headers_callback = on_headers;
  options.body_callback = on_body;
  options.telemetry_callback = on_request_done;
  options.finish_callback = on_finish;
  const auto start = [&] { return aws_s3_client_make_meta_request(client, &options); };
  request_ =
      own(buffers != nullptr ? buffers->lend(destination, start) : start(), aws_s3_meta_request_release, "a request");
}

Exchange::~Exchange() {
  std::unique_lock lock(mutex_);
  const bool is_running = !has_finished_;
  lock.unlock();
  if (is_running) aws_s3_meta_request_cancel(request_.get());
  wait();
  if (buffers_ != nullptr) buffers_->take_back(request_.get());
}

bool Exchange::write(std::span<const std::byte> bytes, bool is_last) {
  const aws_byte_cursor data = aws_byte_cursor_from_array(bytes.data(), bytes.size());
  const auto copied = own(aws_s3_meta_request_write(request_.get(), data, is_last), aws_future_void_release, "a write");
  constexpr uint64_t kNanosecondsInAMinute = 60'000'000'000;
  while (!aws_future_void_wait(copied.get(), kNanosecondsInAMinute)) continue;
  return aws_future_void_get_error(copied.get()) == 0;
}

const Reply& Exchange::wait() {
  std::unique_lock lock(mutex_);
  finished_.wait(lock, [&] { return has_finished_; });
  return reply_;
}

int Exchange::on_headers(aws_s3_meta_request* /*request*/, const aws_http_headers* headers, int status, void* self) {
  Reply& reply = static_cast<Exchange*>(self)->reply_;
  reply.status = status;
  copy_headers(headers, reply);
  return AWS_OP_SUCCESS;
}

int Exchange::on_body(aws_s3_meta_request* /*request*/, const aws_byte_cursor* body, uint64_t /*offset*/, void* self) {
  auto& exchange = *static_cast<Exchange*>(self);
  if (exchange.destination_.empty()) {
    exchange.reply_.body += view(*body);
    return AWS_OP_SUCCESS;
  }
  // Parts are delivered in order.
  const std::span<std::byte> room = exchange.destination_.subspan(exchange.reply_.received);
  if (body->len > room.size()) return aws_raise_error(AWS_ERROR_S3_INCORRECT_CONTENT_LENGTH);
  if (static_cast<void*>(room.data()) != body->ptr) std::memcpy(room.data(), body->ptr, body->len);
  exchange.reply_.received += body->len;
  return AWS_OP_SUCCESS;
}

void Exchange::on_request_done(aws_s3_meta_request* /*request*/, aws_s3_request_metrics* metrics, void* self) {
  aws_s3_request_type type{};
  aws_s3_request_metrics_get_request_type(metrics, &type);
  if (aws_s3_request_metrics_get_error_code(metrics) == 0) return;
  auto& exchange = *static_cast<Exchange*>(self);
  if (type == AWS_S3_REQUEST_TYPE_CREATE_MULTIPART_UPLOAD) exchange.may_have_left_an_upload_ = true;
  if (type == AWS_S3_REQUEST_TYPE_COMPLETE_MULTIPART_UPLOAD) ++exchange.failed_completions_;
}

void Exchange::on_finish(aws_s3_meta_request* /*request*/, const aws_s3_meta_request_result* result, void* self) {
  auto& exchange = *static_cast<Exchange*>(self);
  const std::scoped_lock lock(exchange.mutex_);
  Reply& reply = exchange.reply_;
  reply.error = result->error_code;
  if (!reply.succeeded()) {
    reply.status = result->response_status;
    copy_headers(result->error_response_headers, reply);
  }
  if (result->error_response_body != nullptr) {
    if (auto error = parse_error(std::string(view(aws_byte_cursor_from_buf(result->error_response_body))))) {
      reply.code = std::move(error->code);
      reply.message = std::move(error->message);
    }
  }
  exchange.has_finished_ = true;
  exchange.finished_.notify_all();
}

}  // namespace cairn::plugin::s3
