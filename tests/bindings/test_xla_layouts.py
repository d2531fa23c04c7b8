"""native/bindings/xla/ffi.h, against the headers that jaxlib and TensorFlow install."""

import importlib.util
import os
import subprocess
from pathlib import Path

import pytest

NATIVE = Path(__file__).resolve().parents[2] / "native"

# Our struct, XLA's, and our fields with their names there.
STRUCTS = {
    "Header=XLA_FFI_Buffer": "size=struct_size extension=extension_start",
    "Extension=Extension": "size=struct_size type next",
    "Version=XLA_FFI_Api_Version": "major=major_version minor=minor_version",
    "Metadata=XLA_FFI_Metadata": "version=api_version traits",
    "MetadataExtension=XLA_FFI_Metadata_Extension": "base=extension_base metadata",
    "Text=XLA_FFI_ByteSpan": "bytes=ptr size=len",
    "Scalar=XLA_FFI_Scalar": "dtype value",
    "Buffer=XLA_FFI_Buffer": "dtype data rank shape=dims",
    "Buffers=XLA_FFI_Args": "count=size kinds=types items=args",
    "Buffers=XLA_FFI_Rets": "count=size kinds=types items=rets",
    "Attributes=XLA_FFI_Attrs": "count=size types names values=attrs",
    "Frame=XLA_FFI_CallFrame": "api context=ctx stage operands=args results=rets attributes=attrs",
    "CreateError=XLA_FFI_Error_Create_Args": "message code=errc",
    "DestroyError=XLA_FFI_Error_Destroy_Args": "error",
    "Register=XLA_FFI_Handler_Register_Args": "name platform execute=bundle.execute",
    "GetStream=XLA_FFI_Stream_Get_Args": "context=ctx stream",
    "Allocate=XLA_FFI_DeviceMemory_Allocate_Args": "context=ctx bytes=size alignment data",
    "Free=XLA_FFI_DeviceMemory_Free_Args": "context=ctx bytes=size data",
    "Api=XLA_FFI_Api": "version=api_version create_error=XLA_FFI_Error_Create "
    "destroy_error=XLA_FFI_Error_Destroy register_handler=XLA_FFI_Handler_Register "
    "get_stream=XLA_FFI_Stream_Get allocate=XLA_FFI_DeviceMemory_Allocate "
    "free=XLA_FFI_DeviceMemory_Free",
}
CONSTANTS = {
    **{f"DataType::{k}": f"DataType_{k.upper()}" for k in ("s32", "s64", "f32", "f64")},
    **{f"AttributeType::{k}": f"AttrType_{k.upper()}" for k in ("scalar", "string")},
    **{
        f"Code::{k}": f"Error_Code_{k.upper()}"
        for k in ("ok", "invalid_argument", "resource_exhausted", "internal")
    },
    "ExtensionType::metadata": "Extension_Metadata",
    "capturable": "HANDLER_TRAITS_COMMAND_BUFFER_COMPATIBLE",
    "major_version": "API_MAJOR",
}


def claims():
    for pair, fields in STRUCTS.items():
        ours, theirs = pair.split("=")
        if theirs.endswith("_Args") and ours != "Buffers":  # we fill these, and XLA checks the size
            yield f"sizeof(ffi::{ours}) >= {theirs}_STRUCT_SIZE"
        for field in fields.split():
            own, _, other = field.partition("=")
            other = other or own
            yield f"offsetof(ffi::{ours}, {own}) == offsetof({theirs}, {other})"
            yield f"sizeof(ffi::{ours}{{}}.{own}) == sizeof({theirs}{{}}.{other})"
    yield from (f"int(ffi::{ours}) == int(XLA_FFI_{theirs})" for ours, theirs in CONSTANTS.items())
    yield "ffi::oldest_minor_version <= XLA_FFI_API_MINOR"
    yield "XLA_FFI_API_MINOR <= ffi::newest_minor_version"


def compiles(package, claims):
    include = Path(importlib.util.find_spec(package).origin).parent / "include"
    source = """
        #include "bindings/xla/ffi.h"
        #include "xla/ffi/api/c_api.h"
        namespace ffi = softwarp::xla::ffi;
        using Extension = decltype(XLA_FFI_Metadata_Extension::extension_base);
    """ + "".join(f"static_assert({claim});\n" for claim in claims)
    command = [os.environ.get("CXX", "c++"), "-std=c++17", "-fsyntax-only", "-xc++", "-"]
    return subprocess.run([*command, f"-I{NATIVE}", f"-I{include}"], input=source, text=True)


@pytest.mark.parametrize("package", ["jaxlib", "tensorflow"])
def test_our_layouts_are_those_of_the_installed_header(package):
    assert compiles(package, claims()).returncode == 0


def test_a_field_in_the_wrong_place_would_be_seen():
    wrong = "offsetof(ffi::Buffer, rank) == offsetof(XLA_FFI_Buffer, dims)"
    assert compiles("jaxlib", [wrong]).returncode != 0
