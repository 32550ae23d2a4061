# A driver with an entry point that the hook table does not know.
sim_future = shared_library('cuda', 'future.c', kwargs: sim_settings, link_args: sim_link_args)
