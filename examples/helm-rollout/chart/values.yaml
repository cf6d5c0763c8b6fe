colour: blue
port: 80
