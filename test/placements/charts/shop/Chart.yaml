apiVersion: v2
name: shop
description: Does what the charts of common add-ons do. The tests package it as versions 1.0.0 and 2.0.0.
version: 1.0.0
