# Each example is a test too. One that needs etcd exits with 77 if it has none.
function(example name source)
  grpc_retry_program(${name} ${source} LINK ${ARGN})
  add_test(NAME Example.${name} COMMAND ${name}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(Example.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

add_library(local_etcd STATIC etcd/local_etcd.cc)
grpc_retry_configure(local_etcd)
grpc_retry_proto(local_etcd examples/etcd/etcd.proto GRPC)
target_link_libraries(local_etcd PUBLIC gRPC::grpc++ process protobuf::libprotobuf)

example(any_function any_function.cc grpc_retry::core)
example(demo demo.cc absl::str_format echo grpc_retry)
example(from_config from_config.cc echo grpc_retry grpc_retry::scripted_server)
example(hedge hedge.cc echo grpc_retry grpc_retry::scripted_server)
example(refresh_token refresh_token.cc echo grpc_retry)
example(download download.cc echo grpc_retry)
example(subscription subscription.cc echo grpc_retry)
example(upload upload.cc echo grpc_retry)
example(leader leader.cc echo grpc_retry)
example(partial_batch partial_batch.cc echo grpc_retry)
example(standby standby.cc echo grpc_retry process)
example(behind_envoy behind_envoy.cc echo grpc_retry)
example(poll poll.cc echo grpc_retry grpc_retry::scripted_server)
example(telemetry telemetry.cc echo grpc_retry process)
example(find_double_write find_double_write.cc echo grpc_retry::faults)
example(etcd_swap etcd/swap.cc grpc_retry local_etcd)
example(etcd_read etcd/read.cc grpc_retry local_etcd)
example(etcd_watch etcd/watch.cc grpc_retry local_etcd)

find_package(opentelemetry-cpp CONFIG QUIET)
if(opentelemetry-cpp_FOUND)
  example(operate opentelemetry/operate.cc echo grpc_retry::opentelemetry
          grpc_retry::scripted_server opentelemetry-cpp::in_memory_span_exporter
          opentelemetry-cpp::trace process)
endif()
