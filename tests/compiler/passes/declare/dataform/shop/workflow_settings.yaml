defaultProject: shop-data
defaultLocation: EU
defaultDataset: marts
defaultAssertionDataset: checks
projectSuffix: test
datasetSuffix: dev
namePrefix: ann
builtinAssertionNamePrefix: auto
vars:
  floor: "0"
