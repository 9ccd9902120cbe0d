#include "interceptor/src/call/notices.h"

#include <atomic>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "interceptor/src/base/per_method.h"
#include "interceptor/src/base/text.h"

namespace grpc_retry::internal {
namespace {

// These belong to the process, since some programs make a channel for each
// call.
struct Said {
  std::atomic<bool> not_retried{false};
  std::atomic<bool> not_hedged{false};
};

Said& SaidOf(absl::string_view method) {
  static auto* const said = new PerMethod<Said>;
  return (*said)[method];
}

std::string HowToDeclare(absl::string_view method) {
  const absl::string_view path = absl::StripPrefix(method, "/");
  const size_t slash = path.rfind('/');
  return absl::StrCat(
      "If it is, call options.SetIdempotent(", Quote(path.substr(0, slash)),
      ", ", Quote(path.substr(slash + 1)),
      R"(), or put "idempotent": true in its config entry, or give it an )"
      "idempotency_level in its .proto file");
}

}  // namespace

void NoteUndeclaredFailure(absl::string_view method) {
  if (SaidOf(method).not_retried.exchange(true)) return;
  LogLine(absl::StrCat(Escape(method),
                       " failed and was not retried, because it may have run "
                       "and is not declared safe to repeat. ",
                       HowToDeclare(method)));
}

void NoteIfUnhedged(const RetryState& call) {
  const CallConfig& config = call.config();
  if (StreamsRequests(call.kind())) {
    if (config.channel->state->warned_of_unhedged_call.exchange(true)) return;
    LogLine(absl::StrCat(Escape(config.method()),
                         " runs unhedged: only unary and server-streaming "
                         "calls can be hedged"));
  } else if (call.repeatability() == Repeatability::kUndeclared &&
             !SaidOf(config.method()).not_hedged.exchange(true)) {
    LogLine(absl::StrCat(
        Escape(config.method()),
        " runs unhedged, because it is not declared safe to repeat. ",
        HowToDeclare(config.method())));
  }
}

void NoteIgnoredRedirect(const CallConfig& config, const absl::Status& why) {
  if (config.channel == nullptr ||
      config.channel->state->warned_of_redirect.exchange(true))
    return;
  LogLine(absl::StrCat("a redirect of ", Escape(config.method()),
                       " was not followed, because ", why.message()));
}

}  // namespace grpc_retry::internal
