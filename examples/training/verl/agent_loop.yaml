# Every node must see these paths. `models` names a file that sets the user's and the judge's model.
- name: statebox
  _target_: statebox.training.verl_loop.StateboxLoop
  pool: ${oc.env:STATEBOX_POOL}
  suite: ${oc.env:STATEBOX_SUITE,null}
  models: ${oc.env:STATEBOX_MODELS,null}
  max_tokens: 2048
