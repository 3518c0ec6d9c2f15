apiVersion: v1
kind: Service
metadata:
  name: shop
  annotations:
    # From external-dns v0.22.0 the prefix is external-dns.kubernetes.io/.
    external-dns.alpha.kubernetes.io/hostname: shop.devstack.test
spec:
  selector: {app: shop}
  ports: [{port: 80}]
