// A GoogleMock Retrier.
#ifndef GRPC_RETRY_TESTKIT_MOCK_RETRIER_H_
#define GRPC_RETRY_TESTKIT_MOCK_RETRIER_H_

#include "gmock/gmock.h"
#include "grpc_retry/retry.h"
#include "grpc_retry/testkit.h"

namespace grpc_retry::testkit {

// Records its calls. Unless given an action, it runs the function once.
//
//   MockRetrier retrier;
//   EXPECT_CALL(retrier, Run).Times(2);
class MockRetrier : public Retrier {
 public:
  MockRetrier() {
    ON_CALL(*this, Run).WillByDefault([](Function function) {
      return NewOnceRetrier()->Run(function);
    });
  }

  MOCK_METHOD(RetryReport, Run, (Function function), (const, override));
};

}  // namespace grpc_retry::testkit

#endif  // GRPC_RETRY_TESTKIT_MOCK_RETRIER_H_
