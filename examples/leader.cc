// Writes to a store in which only the leader takes writes. A follower answers
// OK, with the leader's address in its reply.
#include <array>
#include <atomic>
#include <iostream>

#include "examples/local_server.h"

namespace {

using grpc_retry::Advice;

std::array<std::string, 3> addresses;
std::atomic<int> leader{2};
std::atomic<int> writes{0};

class Member final : public echo::Echo::Service {
 public:
  explicit Member(int id) : id_(id) {}

 private:
  grpc::Status Unary(grpc::ServerContext* /*context*/,
                     const echo::Note* /*request*/,
                     echo::Note* reply) override {
    if (leader == id_) {
      ++writes;
    } else {
      reply->set_text(addresses[leader]);
    }
    return grpc::Status::OK;
  }

  const int id_;
};

}  // namespace

int main() {
  Member first(0), second(1), third(2);
  const LocalServer servers[] = {LocalServer(first), LocalServer(second),
                                 LocalServer(third)};
  for (int i = 0; i < 3; ++i) addresses[i] = servers[i].address();

  // The write is not declared safe to repeat, and need not be: a redirect says
  // that the follower did nothing.
  grpc_retry::Options options = grpc_retry::RecommendedOptions();
  options.SetFailover({addresses[1], addresses[2]});
  options.Amend("echo.Echo", "Unary", [](grpc_retry::Rule& rule) {
    rule.check_reply = grpc_retry::CheckReply<echo::Note, echo::Note>(
        [](echo::Note& reply, echo::Note& /*next*/) {
          return reply.text().empty() ? Advice::Stop()
                                      : Advice::Redirect(reply.text());
        });
  });
  const auto stub = echo::Echo::NewStub(grpc_retry::CreateChannel(
      addresses[0], grpc::InsecureChannelCredentials(), options));

  int attempts = 0;
  for (int write = 1; write <= 4; ++write) {
    if (write == 3) leader = 1;
    grpc::ClientContext context;
    const grpc_retry::CallScope scope(context);
    echo::Note reply;
    if (!stub->Unary(&context, {}, &reply).ok()) return 1;
    std::cout << "Write " << write << ":\n" << scope.record();
    attempts += static_cast<int>(scope.record().attempts.size());
  }
  return writes == 4 && attempts == 6 ? 0 : 1;
}
