# Instruments every target for the sanitizers that CAIRN_SANITIZE lists, as -fsanitize= takes them.
add_compile_options(-fsanitize=${CAIRN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
add_compile_definitions(_GLIBCXX_ASSERTIONS CAIRN_SANITIZED)
add_link_options(-fsanitize=${CAIRN_SANITIZE})
# A plugin finds the sanitizers' runtime in the program that loads it. As a library, this follows its `-z defs`.
link_libraries(-Wl,-z,undefs)
