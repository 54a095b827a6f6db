# The only way in is a unit that does not exist.
version: 1
scopes:
  - {name: everyone, match: {all: true}, exempt: [{unit: absent}], mode: enforce}
