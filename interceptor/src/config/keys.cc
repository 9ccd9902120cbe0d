#include "interceptor/src/config/keys.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "proto/grpc_retry/v1/config.pb.h"

namespace grpc_retry::internal {
namespace {

using google::protobuf::FieldDescriptor;
using Entry = v1::MethodConfig;
using Root = v1::ServiceConfig;

template <typename Message>
bool IsAmong(const FieldDescriptor& field, int first, int last) {
  return field.containing_type() == Message::descriptor() &&
         field.number() >= first && field.number() <= last;
}

template <typename Message>
bool Is(const FieldDescriptor& field, int number) {
  return IsAmong<Message>(field, number, number);
}

template <typename Message>
bool IsAfter(const FieldDescriptor& field, int number) {
  return IsAmong<Message>(field, number + 1, FieldDescriptor::kMaxNumber);
}

}  // namespace

bool IsPassedOn(const FieldDescriptor& field) {
  return IsAmong<Root>(field, Root::kLoadBalancingPolicyFieldNumber,
                       Root::kHealthCheckConfigFieldNumber) ||
         IsAmong<Entry>(field, Entry::kWaitForReadyFieldNumber,
                        Entry::kMaxResponseMessageBytesFieldNumber);
}

// Every other message of ours is inside one of these fields.
bool IsStandard(const FieldDescriptor& field) {
  return IsPassedOn(field) ||
         !(IsAfter<Root>(field, Root::kRetryThrottlingFieldNumber) ||
           IsAfter<Entry>(field, Entry::kHedgingPolicyFieldNumber) ||
           IsAfter<v1::RetryPolicy>(
               field, v1::RetryPolicy::kPerAttemptRecvTimeoutFieldNumber) ||
           IsAfter<v1::HedgingPolicy>(
               field, v1::HedgingPolicy::kNonFatalStatusCodesFieldNumber));
}

bool IsLenient(const FieldDescriptor& field) {
  return Is<Root>(field, Root::kRetryTransportFailuresFieldNumber) ||
         Is<Root>(field, Root::kCircuitBreakerFieldNumber) ||
         Is<Root>(field, Root::kAdaptiveThrottlingFieldNumber) ||
         Is<Root>(field, Root::kSteeringFieldNumber) ||
         Is<Entry>(field, Entry::kIdleTimeoutFieldNumber);
}

std::string Fold(absl::string_view key) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(key),
                             {{"_", ""}, {"-", ""}});
}

}  // namespace grpc_retry::internal
