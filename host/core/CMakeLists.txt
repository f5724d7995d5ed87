add_library(cairn_core SHARED
  base/checksum.cpp
  base/copy.cpp
  base/descriptor.cpp
  base/environment.cpp
  base/fail.cpp
  base/json.cpp
  base/live_line.cpp
  base/local_path.cpp
  base/log.cpp
  base/meter.cpp
  base/pages.cpp
  base/quantity.cpp
  base/terminal.cpp
  base/text.cpp
  base/thread_pool.cpp
  base/unicode.cpp
  checkpoint/assemble.cpp
  checkpoint/base.cpp
  checkpoint/checkpoint.cpp
  checkpoint/commit.cpp
  checkpoint/current_line.cpp
  checkpoint/edits.cpp
  checkpoint/history.cpp
  checkpoint/host_files.cpp
  checkpoint/leftovers.cpp
  checkpoint/listing.cpp
  checkpoint/load_check.cpp
  checkpoint/manifest.cpp
  checkpoint/named_weights.cpp
  checkpoint/report.cpp
  checkpoint/resolve.cpp
  checkpoint/run_record.cpp
  checkpoint/sealed.cpp
  checkpoint/side_files.cpp
  checkpoint/stored_items.cpp
  checkpoint/stream_links.cpp
  checkpoint/summary.cpp
  checkpoint/users_files.cpp
  checkpoint/verify.cpp
  config/check_config.cpp
  config/document.cpp
  config/name_template.cpp
  config/nesting.cpp
  config/read_config.cpp
  config/table.cpp
  conformance/checks.cpp
  conformance/faulty_storage.cpp
  conformance/pattern.cpp
  conformance/samples.cpp
  conformance/suite.cpp
  conformance/trial.cpp
  dry_run/overlay.cpp
  group/agreement.cpp
  group/doubling.cpp
  group/group.cpp
  group/stall_guard.cpp
  group/together.cpp
  load/filler.cpp
  load/load.cpp
  load/match.cpp
  offline/convert.cpp
  offline/diff.cpp
  offline/diff_files.cpp
  offline/every_rank.cpp
  plugin/base_table.cpp
  plugin/boundary.cpp
  plugin/catalog_view.cpp
  plugin/folder_tables.cpp
  plugin/host_table.cpp
  plugin/library.cpp
  plugin/options.cpp
  plugin/plugin.cpp
  plugin/reader.cpp
  run/background_save.cpp
  run/ballot.cpp
  run/branches.cpp
  run/committer.cpp
  run/compared_settings.cpp
  run/delta_base.cpp
  run/engine.cpp
  run/folder_lock.cpp
  run/job_history.cpp
  run/pretend.cpp
  run/retention.cpp
  run/run_folder.cpp
  run/scheduler.cpp
  run/signals.cpp
  run/start.cpp
  run/start_choice.cpp
  run/startup_checks.cpp
  run/stream_owner.cpp
  run/stream_saver.cpp
  run/trigger.cpp
  save/coverage.cpp
  save/export_dtypes.cpp
  save/gather.cpp
  save/live_reader.cpp
  save/live_tensors.cpp
  save/moves.cpp
  save/paced_copies.cpp
  save/plan.cpp
  save/routes.cpp
  save/size_limits.cpp
  save/snapshot.cpp
  save/staging.cpp
  save/write_items.cpp
  state/build_catalog.cpp
  state/cast.cpp
  state/catalog.cpp
  state/declaration.cpp
  state/lookup.cpp
  state/merge_declarations.cpp
  state/pinned.cpp
  state/state_json.cpp
  state/tiling.cpp
  storage/blocks.cpp
  storage/folder_reader.cpp
  storage/folder_writer.cpp
  storage/links.cpp
  storage/local_storage.cpp
  storage/read_ahead.cpp
  storage/storage.cpp
  storage/survey.cpp)
set_target_properties(cairn_core PROPERTIES
  OUTPUT_NAME cairn-core VERSION ${PROJECT_VERSION} SOVERSION ${CAIRN_SOVERSION})
target_include_directories(cairn_core PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" PRIVATE .)
target_compile_definitions(cairn_core PRIVATE CAIRN_PLUGIN_SUBDIR="${CAIRN_PLUGIN_SUBDIR}")
set(used_by_private_headers cairn::plugin_api cairn_xxh3 fmt::fmt Threads::Threads)
target_link_libraries(cairn_core PRIVATE ${used_by_private_headers}
  Boost::headers hwy::hwy nlohmann_json::nlohmann_json spdlog::spdlog tomlplusplus::tomlplusplus ${CMAKE_DL_LIBS})
add_dependencies(cairn_core cairn_plugins)

# The core with its private headers, for the other layers and the tests.
add_library(cairn_core_private INTERFACE)
target_include_directories(cairn_core_private INTERFACE .)
target_link_libraries(cairn_core_private INTERFACE cairn_core ${used_by_private_headers})
