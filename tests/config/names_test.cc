// Names that are not quite written as gRPC has them.
#include "tests/config/common.h"

namespace grpc_retry::test {
namespace {

TEST(LeadingSlash, IsAcceptedWhereverANameIs) {
  Options options = RecommendedOptions();
  options.SetServiceRule("/x.Y", MaxTries(2))
      .SetMethodRule("/x.Y", "/Z", MaxTries(3))
      .SetIdempotent("/a.B", "/C")
      .Amend("/x.Y", "", [](Rule& rule) { rule.timeout = Seconds(1); });
  EXPECT_EQ(AttemptsUnder(RuleIn(options, "/x.Y/Other")), 2u);
  EXPECT_EQ(AttemptsUnder(RuleIn(options, "/x.Y/Z")), 3u);
  EXPECT_EQ(options.FindRule("/x.Y", "/Z").value().timeout, Seconds(1));
  EXPECT_EQ(RepeatabilityIn(options), Repeatability::kRepeatable);

  const Options parsed = Parsed(R"({"methodConfig": [{"timeout": "1s",
      "waitForReady": true, "name": [{"service": "/a.B", "method": "/C"}]}]})");
  EXPECT_NE(RuleIn(parsed), nullptr);
  EXPECT_THAT(parsed.warnings(), IsEmpty());
  EXPECT_THAT(internal::Settings::Of(parsed).grpc_config.value(),
              Not(HasSubstr("/")));
}

TEST(LeadingSlash, AloneDeclaresNothing) {
  EXPECT_EQ(RepeatabilityIn(RecommendedOptions().SetIdempotent("/")),
            Repeatability::kUndeclared);
}

}  // namespace
}  // namespace grpc_retry::test
