target_sources(cairn_cli PRIVATE train/train.cpp)
target_link_libraries(cairn_cli PRIVATE cairn_trainer)
