apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: shelves.shop.example.com
  creationTimestamp: null
spec:
  group: shop.example.com
  names: { kind: Shelf, plural: shelves }
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                height: { type: integer, default: 3 }
                label: { type: string }
