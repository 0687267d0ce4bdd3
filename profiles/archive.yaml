# For preservation: everything that a visitor could see, with a picture of each page.
render: always
screenshot: [thumbnail]
