#include "tests/support/proxy.h"

#include <cstdlib>
#include <vector>

#include "absl/strings/substitute.h"

namespace grpc_retry::test {
namespace {

constexpr char kNginxConfig[] =
    R"(daemon off; master_process off; pid nginx.pid;
user root;  # Only root heeds this. In a sandbox there may be no other user.
events { worker_connections 4096; }
http {
  access_log off;
  http2_max_concurrent_streams 2000; keepalive_requests 100000;
  client_body_temp_path a; proxy_temp_path b; fastcgi_temp_path c;
  uwsgi_temp_path d; scgi_temp_path e;
  server {
    listen $0 http2;
    location / { grpc_pass grpc://$1; grpc_read_timeout $2ms; }
  }
})";

constexpr char kHaproxyConfig[] = R"(global
  maxconn 400
  nbthread 1
listen grpc
  mode http
  retries 0
  timeout connect 5s
  timeout client 5m
  timeout server $2ms
  bind $0 proto h2
  server only $1 proto h2
)";

const char* ProgramOf(Proxy::Kind kind) {
  return std::getenv(kind == Proxy::Kind::kNginx ? "GRPC_RETRY_NGINX"
                                                 : "GRPC_RETRY_HAPROXY");
}

}  // namespace

bool Proxy::Installed(Kind kind) { return ProgramOf(kind) != nullptr; }

Proxy::Proxy(Kind kind, const std::string& upstream,
             absl::Duration read_timeout) {
  Require(Installed(kind), "finding the proxy");
  const std::string config = folder_.Write(
      "proxy.conf",
      absl::Substitute(kind == Kind::kNginx ? kNginxConfig : kHaproxyConfig,
                       address(), upstream,
                       absl::ToInt64Milliseconds(read_timeout)));
  using Words = std::vector<std::string>;
  process_.emplace(kind == Kind::kNginx
                       ? Words{ProgramOf(kind), "-p", folder_.path(), "-e",
                               "log", "-c", config}
                       : Words{ProgramOf(kind), "-db", "-q", "-f", config});
}

}  // namespace grpc_retry::test
