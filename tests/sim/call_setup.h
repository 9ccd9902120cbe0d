#ifndef GRPC_RETRY_TESTS_SIM_CALL_SETUP_H_
#define GRPC_RETRY_TESTS_SIM_CALL_SETUP_H_

#include <algorithm>
#include <cstddef>

#include "grpc_retry/rule.h"
#include "interceptor/src/call/transport.h"
#include "interceptor/src/engine/hedge_tuner.h"
#include "interceptor/src/sim/fake_attempt.h"
#include "interceptor/src/sim/fake_connection.h"
#include "tests/sim/budget_model.h"

namespace grpc_retry::sim {

using internal::CallKind;

// A rule, and the parts that its policy was made of. If the rule has a
// predicate, that retries UNAVAILABLE and ABORTED. Its codes are the default.
struct KnownRule {
  Policy delays = Constant(absl::ZeroDuration());
  int max_tries = 1;
  absl::Duration max_elapsed = absl::InfiniteDuration();
  Rule rule = Never();
};

// The replay limits of a call, and the model's count for the whole channel.
struct ReplayLimits {
  size_t per_call = 0;
  size_t per_channel = 0;
  size_t* channel_bytes = nullptr;
};

// All that the models know of a call before it starts.
struct CallSetup {
  // A wait for the connection ends by then, to leave time for one attempt.
  Instant LatestWait() const {
    return deadline - std::min(absl::Milliseconds(100), (deadline - start) / 4);
  }

  CallKind kind = CallKind::kUnary;
  bool headers_first = false;  // The caller asks for the headers alone.
  const KnownRule* known = nullptr;
  Instant start;
  Instant deadline;  // The caller's, or the rule's timeout.
  Parent parent;
  ReplayLimits replay;
  const FakeConnection* connection = nullptr;
  BudgetModel* budget = nullptr;  // Null for a call that has no rule.
  // If the hedging delay is adaptive: who chooses it, and the model's count of
  // the hedges that the method has earned.
  const internal::HedgeTuner* tuner = nullptr;
  double* hedges_earned = nullptr;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_TESTS_SIM_CALL_SETUP_H_
