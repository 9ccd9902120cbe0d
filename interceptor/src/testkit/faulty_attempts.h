// One kind of attempt for each kind of testkit::Fault.
#ifndef GRPC_RETRY_SRC_TESTKIT_FAULTY_ATTEMPTS_H_
#define GRPC_RETRY_SRC_TESTKIT_FAULTY_ATTEMPTS_H_

#include <memory>

#include "interceptor/src/transport/grpc_attempt.h"

namespace grpc_retry::internal {

// It ends as UNAVAILABLE at once, and reaches no server.
std::unique_ptr<Attempt> StartUnsentAttempt(const GrpcAttempt::Setup& setup);
// It ends so at once too, while a real one goes on apart from the call. Not for
// a stream of requests.
std::unique_ptr<Attempt> StartStrayAttempt(const GrpcAttempt::Setup& setup,
                                           CallKind kind);
// A real one, which ends as UNAVAILABLE in place of whatever the server
// answers.
std::unique_ptr<Attempt> StartDeafAttempt(const GrpcAttempt::Setup& setup,
                                          CallKind kind);
// A real one, which starts late.
std::unique_ptr<Attempt> StartSlowAttempt(const GrpcAttempt::Setup& setup,
                                          CallKind kind, absl::Duration delay);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_TESTKIT_FAULTY_ATTEMPTS_H_
