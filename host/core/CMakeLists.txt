add_library(cairn_core ${CAIRN_CORE_TYPE}
  base/checksum.cpp
  base/copy.cpp
  base/descriptor.cpp
  base/environment.cpp
  base/fail.cpp
  base/json.cpp
  base/log.cpp
  base/pages.cpp
  base/path.cpp
  base/quantity.cpp
  base/shared_memory.cpp
  base/text.cpp
  base/thread_pool.cpp
  base/unicode.cpp
  base/url.cpp
  base/user_path.cpp
  checkpoint/base.cpp
  checkpoint/checkpoint.cpp
  checkpoint/edits.cpp
  checkpoint/foreign_contents.cpp
  checkpoint/foreign_source.cpp
  checkpoint/host_files.cpp
  checkpoint/named_weights.cpp
  checkpoint/side_files.cpp
  checkpoint/stored_items.cpp
  config/check_config.cpp
  config/document.cpp
  config/name_template.cpp
  config/nesting.cpp
  config/read_config.cpp
  config/table.cpp
  engine/background_save.cpp
  engine/ballot.cpp
  engine/committer.cpp
  engine/compared_settings.cpp
  engine/delta_base.cpp
  engine/dry_run.cpp
  engine/engine.cpp
  engine/file_sharing.cpp
  engine/kept_files.cpp
  engine/scheduler.cpp
  engine/signals.cpp
  engine/start.cpp
  engine/start_search.cpp
  engine/startup_checks.cpp
  engine/stream_saver.cpp
  engine/transfer_log.cpp
  foreign/contents.cpp
  foreign/counters.cpp
  foreign/import.cpp
  foreign/match_optimizers.cpp
  foreign/objects.cpp
  foreign/optimizer_state.cpp
  foreign/stored_optimizer.cpp
  foreign/summary.cpp
  foreign/translation.cpp
  group/agreement.cpp
  group/all_ranks.cpp
  group/doubling.cpp
  group/group.cpp
  group/stall_guard.cpp
  load/filler.cpp
  load/load.cpp
  load/match.cpp
  load/relay.cpp
  load/replicas.cpp
  manifest/history.cpp
  manifest/manifest.cpp
  manifest/markers.cpp
  manifest/run_record.cpp
  manifest/sealed.cpp
  manifest/summary.cpp
  manifest/verify.cpp
  plugin/base_table.cpp
  plugin/boundary.cpp
  plugin/catalog_view.cpp
  plugin/folder_tables.cpp
  plugin/host_table.cpp
  plugin/library.cpp
  plugin/options.cpp
  plugin/plugin.cpp
  plugin/plugin_bucket.cpp
  plugin/reader.cpp
  plugin/routing_store.cpp
  plugin/shared_object.cpp
  policy/bases.cpp
  policy/branches.cpp
  policy/current_line.cpp
  policy/job.cpp
  policy/name_clash.cpp
  policy/retention.cpp
  policy/schedule.cpp
  policy/sharing.cpp
  policy/start.cpp
  repository/bucket/bucket_lease.cpp
  repository/bucket/bucket_listing.cpp
  repository/bucket/bucket_repository.cpp
  repository/bucket/claim.cpp
  repository/bucket/probe.cpp
  repository/bucket/publication.cpp
  repository/find_base.cpp
  repository/folder/commit.cpp
  repository/folder/destination.cpp
  repository/folder/folder_repository.cpp
  repository/folder/lease.cpp
  repository/folder/leftovers.cpp
  repository/folder/listing_cache.cpp
  repository/folder/lock.cpp
  repository/folder/move_users_files.cpp
  repository/folder/stream_links.cpp
  repository/folder/stream_owner.cpp
  repository/layout.cpp
  repository/listing.cpp
  repository/memory/memory_repository.cpp
  repository/places.cpp
  repository/resolve.cpp
  repository/split_repository.cpp
  repository/users_files.cpp
  save/assemble.cpp
  save/constant_weights.cpp
  save/coverage.cpp
  save/export_dtypes.cpp
  save/gather.cpp
  save/live_reader.cpp
  save/live_tensors.cpp
  save/load_check.cpp
  save/moves.cpp
  save/paced_copies.cpp
  save/plan.cpp
  save/report.cpp
  save/routes.cpp
  save/size_limits.cpp
  save/snapshot.cpp
  save/staging.cpp
  save/torn_check.cpp
  save/write_items.cpp
  state/build_catalog.cpp
  state/cast.cpp
  state/catalog.cpp
  state/chunks.cpp
  state/declaration.cpp
  state/float16.cpp
  state/lookup.cpp
  state/merge_declarations.cpp
  state/pinned.cpp
  state/state_json.cpp
  state/tiling.cpp
  store/blocks.cpp
  store/bucket.cpp
  store/earlier_file.cpp
  store/file_system.cpp
  store/first_blocks.cpp
  store/folder_reader.cpp
  store/folder_writer.cpp
  store/links.cpp
  store/local_file_system.cpp
  store/memory_store.cpp
  store/object_files.cpp
  store/prefix_view.cpp
  store/read_ahead.cpp
  store/source_path.cpp
  store/store.cpp
  store/survey.cpp
  tracking/kept_description.cpp
  tracking/object_describer.cpp
  tracking/optimizer_groups.cpp
  tracking/random_state.cpp
  tracking/registry.cpp
  tracking/ties.cpp
  tracking/value_describer.cpp)
# Highway includes this file in itself, once for each instruction set.
set_source_files_properties(state/float16.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(cairn_core PROPERTIES
  OUTPUT_NAME cairn-core VERSION ${PROJECT_VERSION} SOVERSION ${CAIRN_SOVERSION})
target_include_directories(cairn_core PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" PRIVATE .)
target_compile_definitions(cairn_core PRIVATE CAIRN_PLUGIN_SUBDIR="${CAIRN_PLUGIN_SUBDIR}")
set(used_by_private_headers cairn::plugin_api cairn_xxh3 fmt::fmt Threads::Threads)
target_link_libraries(cairn_core PRIVATE ${used_by_private_headers}
  Boost::headers hwy::hwy nlohmann_json::nlohmann_json spdlog::spdlog tomlplusplus::tomlplusplus ${CMAKE_DL_LIBS})
# Binding the core's calls to itself at link time saves hundreds of symbol lookups at the start of every command.
target_link_options(cairn_core PRIVATE LINKER:-Bsymbolic-functions)
add_dependencies(cairn_core cairn_plugins)

# The core with its private headers, for the other layers and the tests.
add_library(cairn_core_private INTERFACE)
target_include_directories(cairn_core_private INTERFACE .)
target_link_libraries(cairn_core_private INTERFACE cairn_core ${used_by_private_headers})
