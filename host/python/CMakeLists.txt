# The Python package. With build/python in PYTHONPATH, `import cairn` works from the build tree.
set(package_dir "${PROJECT_BINARY_DIR}/python/cairn")

# With its backend in a package of its own, nanobind's stable ABI reaches back to Python 3.10.
nanobind_add_module(cairn_python BACKEND_MODULE nanobind_backend BACKEND_PYPI nanobind_backend
  NOMINSIZE NB_SUPPRESS_WARNINGS
  binding/child_signals.cpp
  binding/copy_queues.cpp
  binding/describer.cpp
  binding/interpreter.cpp
  binding/module.cpp
  binding/on_caller.cpp
  binding/python_group.cpp
  binding/python_tensor.cpp
  binding/session.cpp
  binding/weights_reader.cpp)
set_target_properties(cairn_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY "${package_dir}")
target_include_directories(cairn_python PRIVATE .)
target_compile_definitions(cairn_python PRIVATE CAIRN_VERSION="${PROJECT_VERSION}")
target_link_libraries(cairn_python PRIVATE cairn_core_private)
if(TARGET cairn_cuda AND TARGET CUDA::cudart_static)
  # This runtime finds the driver when it is first used, so the module also loads where there is none.
  target_link_libraries(cairn_python PRIVATE cairn_cuda CUDA::cudart_static)
  target_compile_definitions(cairn_python PRIVATE CAIRN_PYTHON_HAS_CUDA)
endif()

file(GLOB package_files CONFIGURE_DEPENDS cairn/*.py cairn/*.pyi cairn/py.typed)
file(MAKE_DIRECTORY "${package_dir}")
foreach(file IN LISTS package_files)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK "${file}" "${package_dir}/${name}" SYMBOLIC)
endforeach()
