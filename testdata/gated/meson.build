project('firmware', 'c')

stackcheck = dependency('stackcheck')
configure_file(input: 'stackcheck.toml', output: 'stackcheck.toml', copy: true)
executable('firmware', 'main.c', link_args: '-nostdlib', dependencies: stackcheck,
           link_depends: 'stackcheck.toml')
