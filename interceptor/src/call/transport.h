// What a call needs of the network. Nothing here calls back from inside one of
// its own methods: each answer is a later event of the call's scheduler.
#ifndef GRPC_RETRY_SRC_CALL_TRANSPORT_H_
#define GRPC_RETRY_SRC_CALL_TRANSPORT_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "grpc_retry/rule.h"
#include "interceptor/src/call/messages.h"
#include "interceptor/src/call/scheduler.h"
#include "interceptor/src/engine/admission.h"

namespace grpc_retry::internal {

enum class CallKind { kUnary, kServerStream, kClientStream, kBidiStream };

inline bool StreamsRequests(CallKind kind) {
  return kind == CallKind::kClientStream || kind == CallKind::kBidiStream;
}
inline bool StreamsReplies(CallKind kind) {
  return kind == CallKind::kServerStream || kind == CallKind::kBidiStream;
}

// Who made an attempt's status.
enum class StatusSource {
  kUnknown,
  kServer,  // It came over a connection, from a server or a proxy.
  kClient,  // gRPC made it in this process.
};

// How an attempt ended: the raw facts, which Classify reads.
struct AttemptResult {
  // The attempt's own. The call replaces it if the attempt had timed out.
  grpc::Status& status;
  const Trailers& trailers;  // May be left empty if the status is OK.
  bool has_parent = false;
  StatusSource source = StatusSource::kUnknown;
  // The attempt sent its headers in a batch of their own, and that failed. So
  // it wrote no message.
  bool start_failed = false;
};

// One try at a call. It ends by the deadline that it was started with, unless
// it has a message that the call has not asked for.
class Attempt {
 public:
  class Listener {
   public:
    // The attempt has a connection, and has sent its headers. This is sure to
    // come only under Request::writes_after_start.
    virtual void OnStarted(Attempt& /*attempt*/) {}
    // The server sent headers, and not only trailers.
    virtual void OnHeaders(Attempt& attempt) = 0;
    // Answers a Read, or comes unasked from an attempt that has ended or been
    // cancelled. The listener may take `message`.
    virtual void OnMessage(Attempt& attempt, grpc::ByteBuffer& message) = 0;
    // For a call that streams requests: the attempt has started, or its last
    // Send has completed. Unless `ok`, it can send nothing more.
    virtual void OnWritable(Attempt& attempt, bool ok) = 0;
    // The attempt's last event, after which the listener destroys it.
    virtual void OnEnd(Attempt& attempt, const AttemptResult& result) = 0;

   protected:
    ~Listener() = default;
  };

  virtual ~Attempt() = default;

  // Makes OnEnd come soon, with no further Read. Other events may still come
  // before it.
  virtual void Cancel() = 0;
  // Asks for one message. A unary attempt gives its reply unasked.
  virtual void Read() {}
  // One of these may follow each OnWritable that is `ok`.
  virtual void Send(const Message& /*message*/,
                    grpc::WriteOptions /*options*/) {}
  virtual void SendClose() {}

  // Whether the test kit has given it a fault.
  virtual bool is_injected() const { return false; }

  // From OnHeaders, OnMessage or OnEnd on.
  virtual Headers CopyHeaders() = 0;
  // In OnEnd.
  virtual Reply CopyReply() = 0;
  // In OnEnd, given its status. Empty if it is not known.
  virtual std::string Peer(const grpc::Status& /*status*/) { return ""; }
};

// A first attempt that is the caller's own call. The caller reads and writes on
// it directly, so it ignores Read and is never asked to Send.
class OwnAttempt : public Attempt {
 public:
  // Makes it end as DEADLINE_EXCEEDED, unless it has ended already.
  virtual void Expire() = 0;
  // The call is over: lets the caller have this attempt's status.
  virtual void Finish() = 0;
};

class Transport {
 public:
  // The other methods may be used from Open to Close. Either may be repeated.
  // The first Open comes while the caller is waiting for a batch.
  virtual void Open() = 0;
  // Lets go of the channel. No attempt or watch is left by then.
  virtual void Close() = 0;

  // `number` counts from 1.
  virtual std::unique_ptr<Attempt> Start(const Request& request, int number,
                                         RouteId route, Instant deadline,
                                         Attempt::Listener& listener) = 0;
  // An attempt will start after a delay.
  virtual void ExpectAttempt() {}

  virtual Balancing HowItBalances() = 0;
  // Has the route connect, unless it has, and says how far it has got. A route
  // that there cannot be has failed.
  virtual Connectivity Connect(RouteId route) = 0;
  // Makes a route that has failed to connect try again sooner than gRPC would.
  virtual void HurryToConnect(RouteId route) = 0;
  // The route's next attempt has new connections, and resolves its target anew.
  virtual void Replace(RouteId route) = 0;

  // Runs `task` once the route has connected. Returns null if there is nothing
  // to wait for.
  virtual Watch WhenConnected(RouteId route, Task task) = 0;
  // Runs `task` with CANCELLED or DEADLINE_EXCEEDED once the parent call has
  // ended. Returns null if there is no parent.
  virtual Watch WhenParentEnds(std::function<void(grpc::StatusCode)> task) = 0;

 protected:
  ~Transport() = default;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_TRANSPORT_H_
