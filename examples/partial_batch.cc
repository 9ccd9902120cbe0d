// Sends a batch to a server that takes only some of its entries each time. Only
// the rest are sent again, and the caller gets one reply for the whole batch.
#include <iostream>

#include "examples/local_server.h"

namespace {

using grpc_retry::Advice;

// Each byte of a request's text is an entry. The reply lists those it stored.
class SlowStore final : public echo::Echo::Service {
  grpc::Status Unary(grpc::ServerContext* /*context*/,
                     const echo::Note* request, echo::Note* reply) override {
    std::cout << "The server got " << request->text() << "\n";
    reply->set_text(request->text().substr(0, 3));
    return grpc::Status::OK;
  }
};

}  // namespace

int main() {
  SlowStore store;
  const LocalServer server(store);

  grpc_retry::Rule rule(grpc_retry::DefaultPolicy());
  // Each call has its own copy of `stored`.
  rule.check_reply = grpc_retry::CheckReply<echo::Note, echo::Note>(
      [stored = std::string()](echo::Note& reply, echo::Note& next) mutable {
        next.mutable_text()->erase(0, reply.text().size());
        stored += reply.text();
        reply.set_text(stored);
        return next.text().empty() ? Advice::Stop() : Advice::Retry();
      });

  echo::Note batch, reply;
  batch.set_text("abcdefgh");
  grpc::ClientContext context;
  const grpc::Status status =
      server.Connect(rule)->Unary(&context, batch, &reply);
  std::cout << "The caller heard of " << reply.text() << "\n";
  return status.ok() && reply.text() == batch.text() ? 0 : 1;
}
