"""The stubs under the name that protoc gives them, for clients. They are generated into `cxrgate_common.v1`."""
