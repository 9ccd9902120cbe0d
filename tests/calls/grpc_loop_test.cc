// Retry, around a function that returns a grpc::Status.
#include "grpc_retry/testkit.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

TEST(GrpcLoop, RetriesTheDefaultCodesAndKeepsTheDetails) {
  Server server({Fail(), [](Exchange&) {
                   return grpc::Status(grpc::NOT_FOUND, "no row", "details");
                 }});
  const ChannelPtr bare = server.ConnectBare();
  RetryReport report;
  const grpc::Status status = Retry(
      MaxTries(9), [&] { return CallUnary(bare).status; }, {}, &report);
  EXPECT_EQ(status.error_code(), grpc::NOT_FOUND);
  EXPECT_EQ(status.error_details(), "details");
  EXPECT_EQ(report.attempts, 2);
  EXPECT_EQ(report.stop_reason, StopReason::kPermanent);
}

TEST(GrpcLoop, RetriesExhaustionOnlyWithARetryInfoOrIfListed) {
  const auto run = [](const std::string& details, RetryOptions options) {
    testkit::FakeClock clock;
    options.clock = &clock;
    RetryReport report;
    Retry(
        MaxTries(2),
        [&] { return grpc::Status(grpc::RESOURCE_EXHAUSTED, "", details); },
        options, &report);
    return std::pair(report.attempts,
                     clock.Now() - absl::UnixEpoch() >= Seconds(1));
  };
  const std::string in_one_second =
      "\x1a\x1d\x0a\x15/google.rpc.RetryInfo\x12\x04\x0a\x02\x08\x01";
  EXPECT_EQ(run("", {}), std::pair(1, false));
  EXPECT_EQ(run(in_one_second, {}), std::pair(2, true));
  RetryOptions listed;
  listed.codes = {absl::StatusCode::kResourceExhausted};
  EXPECT_EQ(run("", listed), std::pair(2, false));
}

TEST(GrpcLoop, IsNotOkIfItNeverBegan) {
  RetryOptions options;
  options.cancellation.Cancel();
  EXPECT_EQ(Retry(
                MaxTries(2), [] { return grpc::Status::OK; }, options)
                .error_code(),
            grpc::CANCELLED);
}

}  // namespace
}  // namespace grpc_retry::test
