// What the fields of a config mean, and which values they may have.
#ifndef GRPC_RETRY_SRC_CONFIG_RULES_H_
#define GRPC_RETRY_SRC_CONFIG_RULES_H_

#include <optional>

#include "grpc_retry/budget.h"
#include "grpc_retry/rule.h"
#include "interceptor/src/config/findings.h"
#include "interceptor/src/options/settings.h"
#include "proto/grpc_retry/v1/config.pb.h"

namespace grpc_retry::internal {

absl::Duration ToDuration(const google::protobuf::Duration& duration);

// `preset` is the rule that the config's preset has, if it names one.
RuleEntry ReadEntry(const v1::MethodConfig& entry,
                    const std::optional<Rule>& preset, const Place& place);

// Empty if only time limits an entry's retry policy.
std::optional<int> MostAttempts(const v1::MethodConfig& entry);

std::optional<Budget> ReadBudget(const v1::ServiceConfig& config,
                                 const Place& root);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CONFIG_RULES_H_
