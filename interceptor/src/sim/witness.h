#ifndef GRPC_RETRY_SRC_SIM_WITNESS_H_
#define GRPC_RETRY_SRC_SIM_WITNESS_H_

#include "interceptor/src/call/transport.h"

namespace grpc_retry::sim {

// Sees all that passes between a call and its fake transport, before the other
// side does. Attempts count from 1.
class Witness {
 public:
  virtual ~Witness() = default;

  // From the call.
  virtual void OnStart(int /*attempt*/, const internal::Request& /*request*/,
                       internal::Instant /*deadline*/) {}
  virtual void OnCancel(int /*attempt*/) {}
  virtual void OnRead(int /*attempt*/) {}
  virtual void OnSend(int /*attempt*/, const internal::Message& /*message*/) {}
  virtual void OnSendClose(int /*attempt*/) {}

  // To the call.
  virtual void OnHeaders(int /*attempt*/) {}
  virtual void OnMessage(int /*attempt*/, const grpc::ByteBuffer& /*message*/) {
  }
  virtual void OnWritable(int /*attempt*/, bool /*ok*/) {}
  virtual void OnEnd(int /*attempt*/,
                     const internal::AttemptResult& /*result*/) {}
  virtual void OnParentEnd(grpc::StatusCode /*code*/) {}
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_SRC_SIM_WITNESS_H_
