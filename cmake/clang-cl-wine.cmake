# clang-cl on Linux: Visual Studio's flags and ABI, with Wine's headers and import libraries in place
# of Microsoft's. On Debian it needs clang-tools, lld, llvm and libwine-dev.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_CROSSCOMPILING_EMULATOR wine)
find_program(CMAKE_C_COMPILER NAMES clang-cl clang-cl-14 REQUIRED)

set(headers /usr/include/wine/wine)
set(libraries /usr/lib/x86_64-linux-gnu/wine/x86_64-windows)
set(CMAKE_C_FLAGS_INIT "/imsvc${headers}/msvcrt /imsvc${headers}/windows /D_UCRT /Zl /GS-")
set(link "/manifest:no /libpath:${libraries} libucrtbase.a libwinecrt0.a libkernel32.a libntdll.a")
# Wine has nothing for thread-local storage, so that one object is MinGW's.
string(APPEND link " /usr/x86_64-w64-mingw32/lib/libmingw32.a")
set(CMAKE_EXE_LINKER_FLAGS_INIT ${link})
set(CMAKE_SHARED_LINKER_FLAGS_INIT "${link} /entry:DllMainCRTStartup")
set(CMAKE_C_STANDARD_LIBRARIES "" CACHE STRING "")
