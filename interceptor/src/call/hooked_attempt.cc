#include "interceptor/src/call/hooked_attempt.h"

#include <string>
#include <utility>

namespace grpc_retry::internal {
namespace {

class HookedAttempt final : public NextAttempt {
 public:
  HookedAttempt(int number, grpc::Status last_status, const Request& request,
                Scheduler::Poster post,
                std::function<void(const Request&)> on_release)
      : number_(number),
        last_status_(std::move(last_status)),
        edited_{request.metadata, request.credentials, {}},
        post_(std::move(post)),
        on_release_(std::move(on_release)) {}

  ~HookedAttempt() override {
    post_([on_release = std::move(on_release_), edited = std::move(edited_)] {
      on_release(edited);
    });
  }

  int number() const override { return number_; }
  const grpc::Status& last_status() const override { return last_status_; }

  void SetMetadata(const std::string& key, const std::string& value) override {
    edited_.metadata.erase(key);
    edited_.metadata.emplace(key, value);
  }
  void SetCredentials(
      std::shared_ptr<grpc::CallCredentials> credentials) override {
    edited_.credentials = std::move(credentials);
  }

 private:
  const int number_;
  const grpc::Status last_status_;
  Request edited_;
  const Scheduler::Poster post_;
  std::function<void(const Request&)> on_release_;
};

}  // namespace

std::unique_ptr<NextAttempt> NewHookedAttempt(
    int number, grpc::Status last_status, const Request& request,
    Scheduler::Poster post, std::function<void(const Request&)> on_release) {
  return std::make_unique<HookedAttempt>(number, std::move(last_status),
                                         request, std::move(post),
                                         std::move(on_release));
}

}  // namespace grpc_retry::internal
