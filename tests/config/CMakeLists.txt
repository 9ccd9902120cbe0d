grpc_retry_tests(config_test grpc_retry::scripted_server test_support)
target_compile_definitions(
  config_test PRIVATE GRPC_RETRY_COMMAND="$<TARGET_FILE:grpc_retry_command>")
add_dependencies(config_test grpc_retry_command)
