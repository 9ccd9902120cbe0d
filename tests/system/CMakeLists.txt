# A program of its own, since it changes the whole process.
grpc_retry_tests(system_test grpc_retry::fake_time grpc_retry::faults
                 grpc_retry::scripted_server test_support ${CMAKE_DL_LIBS})
