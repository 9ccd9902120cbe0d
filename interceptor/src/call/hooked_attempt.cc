#include "interceptor/src/call/hooked_attempt.h"

#include <string>
#include <utility>

namespace grpc_retry::internal {
namespace {

class HookedAttempt final : public NextAttempt {
 public:
  HookedAttempt(HookState state, Scheduler::Poster post,
                std::function<void(const HookState&)> on_release)
      : state_(std::move(state)),
        post_(std::move(post)),
        on_release_(std::move(on_release)) {}

  ~HookedAttempt() override {
    post_([on_release = std::move(on_release_), state = std::move(state_)] {
      on_release(state);
    });
  }

  int number() const override { return state_.number; }
  const grpc::Status& last_status() const override {
    return state_.last_status;
  }
  Trailers last_trailers() const override {
    return {state_.last_trailers.begin(), state_.last_trailers.end()};
  }

  void SetMetadata(const std::string& key, const std::string& value) override {
    state_.metadata.erase(key);
    state_.metadata.emplace(key, value);
  }
  void SetCredentials(
      std::shared_ptr<grpc::CallCredentials> credentials) override {
    state_.credentials = std::move(credentials);
  }
  void GiveUp(const grpc::Status& status) override { state_.given_up = status; }

 private:
  HookState state_;
  const Scheduler::Poster post_;
  std::function<void(const HookState&)> on_release_;
};

}  // namespace

std::unique_ptr<NextAttempt> NewHookedAttempt(
    HookState state, Scheduler::Poster post,
    std::function<void(const HookState&)> on_release) {
  return std::make_unique<HookedAttempt>(std::move(state), std::move(post),
                                         std::move(on_release));
}

}  // namespace grpc_retry::internal
