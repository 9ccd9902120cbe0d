#include "interceptor/src/config/keys.h"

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
  return IsAfter<Root>(field, Root::kHealthCheckConfigFieldNumber) ||
         IsAfter<Entry>(field, Entry::kMaxResponseMessageBytesFieldNumber);
}

}  // namespace grpc_retry::internal
