// Follows a feed whose server drains, with OK, after every second event.
#include <iostream>

#include "examples/local_server.h"

using echo::Note;  // An event's number.

class Feed final : public echo::Echo::Service {
  grpc::Status Download(grpc::ServerContext* /*context*/, const Note* request,
                        grpc::ServerWriter<Note>* writer) override {
    for (const int64_t number : {request->number(), request->number() + 1}) {
      Note event;
      event.set_number(number);
      writer->Write(event);
    }
    return grpc::Status::OK;
  }
};

int main() {
  // With no limit on its tries, it outlasts any outage.
  grpc_retry::Rule rule(grpc_retry::FullJitter(
      grpc_retry::Backoff(absl::Milliseconds(100), absl::Seconds(30), 2)));
  rule.resume_after_ok = true;
  rule.idle_timeout = absl::Minutes(5);
  rule.resume =
      grpc_retry::Resume<Note, Note>([](const Note& event, Note& next) {
        next.set_number(event.number() + 1);
        return grpc_retry::Verdict::kDeliver;
      });

  Feed feed;
  const LocalServer server(feed);
  grpc::ClientContext context;
  const auto reader = server.Connect(rule)->Download(&context, Note());
  int seen = 0;
  for (Note event; seen < 7 && reader->Read(&event) && event.number() == seen;
       ++seen) {
    std::cout << "event " << seen << "\n";
  }
  context.TryCancel();
  reader->Finish();
  return seen == 7 ? 0 : 1;
}
