cmake_minimum_required(VERSION 3.13)
include(${PICO_SDK_PATH}/pico_sdk_init.cmake)
project(pico C CXX ASM)
pico_sdk_init()

add_executable(pico pico.c)
target_compile_options(pico PRIVATE "$<$<COMPILE_LANGUAGE:C>:-fstack-usage;-fcallgraph-info=su>")
target_link_libraries(pico pico_stdlib pico_multicore)
