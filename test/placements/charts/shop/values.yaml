colour: blue
# Charts print such values with toYaml, which makes them nulls.
podAnnotations:
nodeSelector:
resources:
