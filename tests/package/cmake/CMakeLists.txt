cmake_minimum_required(VERSION 3.16)
project(echo CXX)

find_package(weft 0.1 CONFIG REQUIRED OPTIONAL_COMPONENTS tls)

set(CMAKE_CXX_STANDARD 17)
add_executable(echo echo.cpp)
target_link_libraries(echo PRIVATE weft::weft)

if(weft_tls_FOUND)
  target_link_libraries(echo PRIVATE weft::tls)
endif()
