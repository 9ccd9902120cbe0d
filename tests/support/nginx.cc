#include "tests/support/nginx.h"

#include <cstdlib>
#include <vector>

#include "absl/strings/substitute.h"

namespace grpc_retry::test {
namespace {

constexpr char kNginxVariable[] = "GRPC_RETRY_NGINX";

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
    location / { grpc_pass grpc://$1; }
  }
})";

}  // namespace

bool Nginx::Installed() { return std::getenv(kNginxVariable) != nullptr; }

Nginx::Nginx(const std::string& upstream) {
  Require(Installed(), "finding nginx");
  process_.emplace(std::vector<std::string>{
      std::getenv(kNginxVariable), "-p", folder_.path(), "-e", "log", "-c",
      folder_.Write("nginx.conf",
                    absl::Substitute(kNginxConfig, address(), upstream))});
}

}  // namespace grpc_retry::test
