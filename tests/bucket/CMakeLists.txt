# These run on the template's storage plugin, or on the bucket that CAIRN_TEST_BUCKET names.
cairn_add_test(cairn_bucket_test
  command_test.cpp frozen_job_test.cpp named_file_test.cpp request_count_test.cpp run_test.cpp stream_dir_test.cpp)
target_link_libraries(cairn_bucket_test PRIVATE cairn_plain_state cairn_test_bucket)

if(NOT TARGET cairn_s3)
  return()
endif()

add_executable(plain_job plain_job.cpp)
target_link_libraries(plain_job PRIVATE cairn_plain_state)
target_compile_options(plain_job PRIVATE -O0)

# Each starts a server of its own.
function(add_s3_test name)
  add_test(NAME S3.${name}
    COMMAND Python3::Interpreter -B -m pytest -q "${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py" ${ARGN})
  set_tests_properties(S3.${name} PROPERTIES
    ENVIRONMENT "CAIRN_BUILD_DIR=${PROJECT_BINARY_DIR}" LABELS s3 TIMEOUT 1800 COST 50)
endfunction()

if(CAIRN_WITH_TORCH)
  foreach(name IN ITEMS contract faults lease settings training)
    add_s3_test(${name})
  endforeach()
else()
  # The sanitizers' builds have no `cairn` program. These cases need none, and take the plugin through its failures.
  add_s3_test(faults -k "cannot_be_repeated or gateways or outage_is_told or killed_jobs_upload")
endif()
