# scripts/release builds and runs these.
grpc_retry_program(soak EXCLUDE_FROM_ALL soak.cc LINK absl::flags_parse test_support)

foreach(parser config server_hint)
  grpc_retry_program(${parser}_fuzzer EXCLUDE_FROM_ALL ${parser}_fuzzer.cc
                     LINK grpc_retry grpc_retry_testkit process)
  target_link_options(${parser}_fuzzer PRIVATE -fsanitize=fuzzer)
endforeach()
