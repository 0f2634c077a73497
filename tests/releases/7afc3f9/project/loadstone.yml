name: shop
vars: {after: 0}
