# What scripts/demo and scripts/test install from conda-forge, on a system whose
# own gRPC is missing or too old.
name: grpc-retry
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cmake
  - cxx-compiler
  - etcd
  - gmock
  - gtest
  - libgrpc=1.83
  - nginx
  - ninja
  - openssl
  - pkg-config
  - zlib
