grpc_retry_tests(calls_test test_support)
target_precompile_headers(calls_test PRIVATE common.h)
