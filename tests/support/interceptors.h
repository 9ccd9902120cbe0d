// Other people's interceptors, to put before and after ours.
#ifndef GRPC_RETRY_TESTS_SUPPORT_INTERCEPTORS_H_
#define GRPC_RETRY_TESTS_SUPPORT_INTERCEPTORS_H_

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "grpcpp/support/client_interceptor.h"

namespace grpc_retry::test {

using grpc::experimental::ClientRpcInfo;
using Factory = grpc::experimental::ClientInterceptorFactoryInterface;
using Factories = std::vector<std::unique_ptr<Factory>>;
using Hook = grpc::experimental::InterceptionHookPoints;
using Ops = grpc::experimental::InterceptorBatchMethods;

template <typename... Makers>
Factories InOrder(Makers... each) {
  Factories factories;
  (factories.push_back(std::move(each)), ...);
  return factories;
}

// Its interceptors are `intercept`, which must proceed or hijack.
std::unique_ptr<Factory> Intercepting(
    std::function<void(ClientRpcInfo&, Ops&)> intercept);
// They call `see` with each batch, and then proceed.
std::unique_ptr<Factory> Spy(std::function<void(Ops&)> see);
// It hides `inner`, and makes its interceptors.
std::unique_ptr<Factory> Wrapping(std::unique_ptr<Factory> inner);
// It makes no interceptor.
std::unique_ptr<Factory> Absent();
// They proceed under one lock, which all of them share.
std::unique_ptr<Factory> Locking();
// They proceed later, on one other thread, under a lock that they also take
// whenever they are given a batch.
std::unique_ptr<Factory> Deferring();

}  // namespace grpc_retry::test

#endif  // GRPC_RETRY_TESTS_SUPPORT_INTERCEPTORS_H_
